#include "passes/interface/seams.h"

#include "ir/lookup.h"
#include "passes/edit/ports.h"
#include "passes/interface/conversions.h"

namespace shaper {
namespace {

using Solutions = std::map<const Symbol*, int64_t>;

/// A name in a signature goes before a tensor's.
std::optional<size_t> position_named(const JoinedGraph& model, Side side, std::string_view name) {
  const std::vector<ValueId>& ports = ports_of(model.module[model.graph], side);
  auto found = std::ranges::find(ports, name, [&](ValueId port) {
    return model.module.directory().port_name({model.graph, port});
  });
  if (found == ports.end()) {
    found = std::ranges::find(ports, name,
                              [&](ValueId port) { return model.module[model.graph][port].name; });
  }
  if (name.empty() || found == ports.end()) return std::nullopt;
  return static_cast<size_t>(found - ports.begin());
}

std::string names_of_ports(const JoinedGraph& model, Side side) {
  std::vector<std::string> names;
  for (const ValueId port : ports_of(model.module[model.graph], side))
    names.push_back(describe_port(model.module, {model.graph, port}));
  return fmt::format("\n  the {}s of {}: {}", noun_for(side), model.name,
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

Dim with_solutions(Dim dim, const Solutions& solutions) {
  return substitute(dim, [&](Symbol& symbol) {
    const auto found = solutions.find(&symbol);
    return found == solutions.end() ? symbol.dim : Dim(found->second);
  });
}

/// For a size that grows with one symbol of the inputs, the only value at which it is `wanted`.
bool solve_for_input(Dim size, int64_t wanted, Solutions& solutions) {
  std::set<const Symbol*> symbols;
  for_each_symbol(size, [&](const Symbol& symbol) { symbols.insert(&symbol); });
  if (symbols.size() != 1) return false;
  const Symbol& symbol = **symbols.begin();
  if (!symbol.is_input_size() && symbol.site.origin != Origin::input_value) return false;
  const auto at = [&](int64_t value) {
    return with_solutions(size, {{&symbol, value}}).number().value_or(Range::highest);
  };
  const auto values = std::views::iota(std::max<int64_t>(symbol.bounds().min, 0), max_size);
  const int64_t least = *std::ranges::lower_bound(values, wanted, {}, at);
  if (at(least) != wanted || at(least + 1) == wanted) return false;
  solutions[&symbol] = least;
  return true;
}

bool can_feed(Tensor output, Tensor input) {
  if (encoding_of(output) && encoding_of(input)) return true;
  return same_encoding(output, input);
}

}  // namespace

Seams::Seams(JoinedGraph first, JoinedGraph second, std::vector<PortPair>& pairs, bool needs_all)
    : first_(std::move(first)), second_(std::move(second)) {
  const std::vector<ValueId>& outputs = first_.module[first_.graph].outputs();
  const std::vector<ValueId>& inputs = second_.module[second_.graph].inputs();
  const auto all_ports = [&] {
    return names_of_ports(first_, Side::outputs) + names_of_ports(second_, Side::inputs);
  };
  std::vector<bool> is_used(outputs.size());
  std::vector<bool> is_fed(inputs.size());
  const auto connect = [&](size_t output, size_t input) {
    seams_.push_back({output, input});
    is_used[output] = is_fed[input] = true;
  };
  std::erase_if(pairs, [&](const PortPair& pair) {
    const auto output = position_named(first_, Side::outputs, pair.first);
    const auto input = position_named(second_, Side::inputs, pair.second);
    if (output && input) {
      if (is_fed[*input]) fail<BadRequest>("input {} is connected twice", quote(pair.second));
      connect(*output, *input);
    } else if (needs_all) {
      fail<BadRequest>("--connect: there is no {} {}{}", output ? "input" : "output",
                       quote_shortened(output ? pair.second : pair.first), all_ports());
    }
    return output && input;
  });
  for (size_t input = 0; input < inputs.size(); ++input) {
    const auto output =
        position_named(first_, Side::outputs,
                       second_.module.directory().port_name({second_.graph, inputs[input]}));
    if (output && !is_fed[input] && !is_used[*output]) connect(*output, input);
  }
  share_inputs(is_fed);
  for (size_t output = 0, input = 0; output < outputs.size(); ++output) {
    while (input < inputs.size() && is_fed[input]) ++input;
    if (input < inputs.size() && !is_used[output]) connect(output, input);
  }
  if (seams_.empty()) fail("no output is there to feed an input{}", all_ports());
  std::ranges::sort(seams_, {}, &Seam::input);
}

void Seams::share_inputs(std::vector<bool>& is_fed) {
  const auto are_one = [](Tensor a, Tensor b) {
    return !a.value().name.empty() && a.value().name == b.value().name && same_encoding(a, b) &&
           numbers_or_dynamic(a.shape()) == numbers_or_dynamic(b.shape());
  };
  if (std::ranges::none_of(seams_,
                           [&](const Seam& seam) { return are_one(output(seam), input(seam)); }))
    return;
  const Tensors firsts = port_tensors(first_.module, first_.graph, Side::inputs);
  const Tensors seconds = port_tensors(second_.module, second_.graph, Side::inputs);
  for (size_t position = 0; position < seconds.size(); ++position) {
    const auto same = std::ranges::find_if(firsts, std::bind_front(are_one, seconds[position]));
    if (is_fed[position] || same == firsts.end()) continue;
    shared_inputs_.emplace_back(same->id(), seconds[position].id());
    is_fed[position] = true;
  }
}

Tensor Seams::output(const Seam& seam) const {
  return {first_.module, {first_.graph, first_.module[first_.graph].outputs()[seam.output]}};
}

Tensor Seams::input(const Seam& seam) const {
  return {second_.module, {second_.graph, second_.module[second_.graph].inputs()[seam.input]}};
}

std::string Seams::misfit(const Seam& seam) const {
  const auto port = [](const JoinedGraph& model, Tensor tensor) {
    const bool lacks_scale = byte_width(tensor.type()) == 1 && !tensor.is_quantized();
    return fmt::format(
        "{} of {}, {}{}", describe_port(model.module, tensor.ref()), model.name,
        to_string(Fact{.shape = tensor.shape(), .type = tensor.type(), .visited = true}),
        lacks_scale ? " without a scale" : "");
  };
  return fmt::format("output {}, does not fit input {}", port(first_, output(seam)),
                     port(second_, input(seam)));
}

void Seams::refuse_all(std::string_view reason) const {
  std::string text;
  for (const Seam& seam : seams_) text += (text.empty() ? "" : ", or ") + misfit(seam);
  fail("{}\n  {}", text, reason);
}

Seams::Demands Seams::demands() const {
  Solutions solutions;
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (const Seam& seam : seams_) {
      const Dims given = output(seam).dims();
      const Dims wanted = input(seam).dims();
      for (size_t axis = 0; given.size() == wanted.size() && axis < given.size(); ++axis) {
        goes_on |=
            wanted[axis].is_number() && solve_for_input(with_solutions(given[axis], solutions),
                                                        wanted[axis].offset(), solutions);
      }
    }
  }
  Demands demands;
  const auto note = [&](std::map<ValueRef, Dims>& into, Tensor port, const Dims& old) {
    Dims now = old;
    for (Dim& each : now) each = with_solutions(each, solutions);
    if (now != old) into[port.ref()] = now;
  };
  for (const Tensor port : port_tensors(first_.module, first_.graph, Side::inputs)) {
    note(demands.sizes, port, port.dims());
    note(demands.values, port, port.integers().value_or(Dims{}));
  }
  return demands;
}

std::map<ValueRef, Dims> Seams::offers() const {
  std::map<ValueRef, Dims> offers;
  for (const Seam& seam : seams_) {
    const Shape given = output(seam).shape();
    const Shape wanted = input(seam).shape();
    const auto fits = [](Dim size, Dim needed) { return !needed.is_number() || size == needed; };
    const auto may_fit = [&](Dim size, Dim needed) {
      return !size.is_number() || fits(size, needed);
    };
    if (!can_feed(output(seam), input(seam)) ||
        (wanted && !(given && std::ranges::equal(*given, *wanted, fits)))) {
      const bool is_open = given && wanted && can_feed(output(seam), input(seam)) &&
                           std::ranges::equal(*given, *wanted, may_fit);
      fail("{}\n  hint: {}", misfit(seam),
           is_open ? fmt::format("first give {} static shapes, with --input_shapes", first_.name)
                   : "--connect OUTPUT=INPUT pairs other ports");
    }
    if (given && !is_static(wanted)) offers[input(seam).ref()] = *given;
  }
  return offers;
}

}  // namespace shaper
