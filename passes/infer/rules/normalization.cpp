// Normalisations and attention, which keep their input's shape.

#include "passes/infer/algorithm.h"

namespace shaper {

using namespace ops;

void Algorithm::visit(Op<ATTENTION>& op) { visit_as<SameShape>(op); }

void Algorithm::visit(Op<ROPE>& op) { visit_as<SameShape>(op); }

void Algorithm::visit(Op<RMS_NORM>& op) { visit_as<SameShape>(op); }

void Algorithm::visit(Op<INSTANCE_NORM>& op) { visit_as<SameShape>(op); }

void Algorithm::visit(Op<LOCAL_RESPONSE_NORMALIZATION>& op) { visit_as<SameShape>(op); }

}  // namespace shaper
