#pragma once

#include <vector>

#include "circle_shaper/model.h"
#include "ir/findings/memory_plan.h"
#include "ir/tensor/input_shape.h"
#include "passes/quantize/plan.h"
#include "passes/resize/questions.h"

namespace shaper {

/// These two make the checks that shapes on the command line pass, and throw BadRequest.
std::vector<InputShape> input_shapes_of(const std::vector<NewShape>& shapes);
GivenSize given_size_of(const Dimension& dimension);

/// Throws BadRequest for two answers to one question.
resize::Choices choices_of(const std::vector<Choice>& choices);

/// Such a choice may be meant for other sizes, or be mistyped.
void warn_of_idle_choices(const std::vector<Choice>& choices, const std::vector<Question>& asked,
                          const Listener& listener);

/// Throws BadRequest for a mode that there is not.
quantize::Request quantize_request_of(const Quantizing& how);

/// Throws BadRequest for two budgets, or a build that there is not.
std::optional<MemoryBudget> memory_budget_of(const Pipeline& pipeline);

std::vector<Renaming> all_renamings(const std::vector<RenamingList>& lists);

}  // namespace shaper
