#include "passes/interface/seams.h"

#include "ir/lookup.h"
#include "passes/edit/ports.h"
#include "passes/interface/conversions.h"
#include "passes/metadata/cut_mark.h"

namespace shaper {
namespace {

using Solutions = std::map<const Symbol*, int64_t>;

constexpr std::string_view channels_first_hint =
    "the model has its channels first, so --prepend channels_first before this part";

/// A name in a signature goes before a tensor's.
std::optional<size_t> position_named(const JoinedGraph& model, Side side, std::string_view name) {
  std::vector<std::string_view> names = port_names(model.module, model.graph, side);
  const size_t count = names.size();
  for (const Tensor port : port_tensors(model.module, model.graph, side))
    names.push_back(port.value().name);
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) return std::nullopt;
  return static_cast<size_t>(found - names.begin()) % count;
}

std::string names_of_ports(const JoinedGraph& model, Side side) {
  std::vector<std::string> names;
  for (const std::string_view name : port_names(model.module, model.graph, side))
    names.push_back(quote_shortened(name));
  return fmt::format("\n  the {}s of {}: {}", noun_for(side), model.name,
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

bool returns(const JoinedGraph& model, std::string_view tensor) {
  const Graph& graph = model.module[model.graph];
  return std::ranges::count(graph.outputs(), tensor, [&](ValueId id) { return graph[id].name; }) >
         0;
}

bool have_one_name(Tensor a, Tensor b) {
  return !a.value().name.empty() && a.value().name == b.value().name;
}

bool are_one(Tensor a, Tensor b) {
  return have_one_name(a, b) && same_encoding(a, b) &&
         numbers_or_dynamic(a.shape()) == numbers_or_dynamic(b.shape());
}

/// The outputs of the model that the two were cut from, if one of them lists those. Converters give
/// all models the same few names for outputs, so the two must also have a tensor in common.
std::vector<std::string_view> common_whole(const JoinedGraph& first, const JoinedGraph& second) {
  const auto is_read_by_second = [&](Tensor port) {
    return std::ranges::any_of(port_tensors(second.module, second.graph, Side::inputs),
                               std::bind_front(have_one_name, port));
  };
  const auto touches = [&](Side side) {
    return std::ranges::any_of(port_tensors(first.module, first.graph, side), is_read_by_second);
  };
  for (const auto& [part, other] : {std::tie(first, second), std::tie(second, first)}) {
    std::vector<std::string_view> whole = outputs_of_whole(part.module);
    const auto is_completed = [&, &own = part, &rest = other](std::string_view name) {
      return !returns(own, name) && returns(rest, name);
    };
    if (std::ranges::any_of(whole, is_completed) &&
        (touches(Side::outputs) || touches(Side::inputs)))
      return whole;
  }
  return {};
}

bool has_channels_first(Tensor image) {
  return image_axes(image.shape()).value_or(ImageAxes{}).channels == 1;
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
    : first_(std::move(first)),
      second_(std::move(second)),
      outputs_(port_tensors(first_.module, first_.graph, Side::outputs)),
      inputs_(port_tensors(second_.module, second_.graph, Side::inputs)),
      is_used_(outputs_.size()),
      is_fed_(inputs_.size()),
      whole_(common_whole(first_, second_)) {
  match_pairs(pairs, needs_all);
  match_tensors();
  if (whole_.empty()) match_names();
  share_inputs();
  if (whole_.empty()) match_in_order();
  if (seams_.empty() && whole_.empty()) fail("no output is there to feed an input{}", all_ports());
  std::ranges::sort(seams_, {}, &Seam::input);
}

std::string Seams::all_ports() const {
  return names_of_ports(first_, Side::outputs) + names_of_ports(second_, Side::inputs);
}

void Seams::connect(size_t output, size_t input) {
  seams_.push_back({output, input});
  is_used_[output] = is_fed_[input] = true;
}

void Seams::match_pairs(std::vector<PortPair>& pairs, bool needs_all) {
  std::erase_if(pairs, [&](const PortPair& pair) {
    const auto output = position_named(first_, Side::outputs, pair.first);
    const auto input = position_named(second_, Side::inputs, pair.second);
    if (output && input) {
      if (is_fed_[*input]) fail<BadRequest>("input {} is connected twice", quote(pair.second));
      connect(*output, *input);
    } else if (needs_all) {
      fail<BadRequest>("--connect: there is no {} {}{}", output ? "input" : "output",
                       quote_shortened(output ? pair.second : pair.first), all_ports());
    }
    return output && input;
  });
}

/// An input that a cut has made goes by its tensor's name. The output may have got that of another.
void Seams::match_tensors() {
  const auto names = port_names(second_.module, second_.graph, Side::inputs);
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (is_fed_[input] || (whole_.empty() && names[input] != inputs_[input].value().name)) continue;
    const auto found = std::ranges::find_if(
        outputs_, std::bind_front(whole_.empty() ? are_one : have_one_name, inputs_[input]));
    const auto output = static_cast<size_t>(found - outputs_.begin());
    if (found != outputs_.end() && !is_used_[output]) connect(output, input);
  }
}

void Seams::match_names() {
  const auto names = port_names(second_.module, second_.graph, Side::inputs);
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const auto output = position_named(first_, Side::outputs, names[input]);
    if (output && !is_fed_[input] && !is_used_[*output]) connect(*output, input);
  }
}

void Seams::share_inputs() {
  const auto is_cut = [&](const Seam& seam) { return are_one(output(seam), input(seam)); };
  if (whole_.empty() && std::ranges::none_of(seams_, is_cut)) return;
  const Tensors firsts = port_tensors(first_.module, first_.graph, Side::inputs);
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const auto same = std::ranges::find_if(firsts, std::bind_front(are_one, inputs_[input]));
    if (is_fed_[input] || same == firsts.end()) continue;
    shared_inputs_.emplace_back(same->id(), inputs_[input].id());
    is_fed_[input] = true;
  }
}

void Seams::match_in_order() {
  for (size_t output = 0, input = 0; output < outputs_.size(); ++output) {
    while (input < inputs_.size() && is_fed_[input]) ++input;
    if (input < inputs_.size() && !is_used_[output]) connect(output, input);
  }
}

bool Seams::keeps(size_t output) const {
  const std::string_view name = outputs_[output].value().name;
  return std::ranges::count(whole_, name) > 0 && !returns(second_, name);
}

void Seams::require_channels_last() const {
  for (const Seam& seam : seams_) {
    if (has_channels_first(input(seam))) fail("{}\n  hint: {}", misfit(seam), channels_first_hint);
  }
}

std::string Seams::hint_for(const Seam& seam) const {
  if (has_channels_first(input(seam)) && output(seam).rank() == 4 &&
      output(seam).dims()[3] == input(seam).dims()[1])
    return fmt::format("\n  hint: {}", channels_first_hint);
  return outputs_.size() + inputs_.size() > 2 ? "\n  hint: --connect OUTPUT=INPUT pairs other ports"
                                              : "";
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
  // Its hint would be for a run on that model alone.
  fail("{}\n  {}", text, reason.substr(0, reason.find("\n  hint")));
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
      fail("{}{}", misfit(seam),
           is_open ? fmt::format("\n  hint: first give {} static shapes, with --input_shapes",
                                 first_.name)
                   : hint_for(seam));
    }
    if (given && !is_static(wanted)) offers[input(seam).ref()] = *given;
  }
  return offers;
}

}  // namespace shaper
