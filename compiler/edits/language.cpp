// Another context, other prefill lengths or a growing cache for a language model.

#include "compiler/edits/language.h"

#include "compiler/queries/language_info.h"
#include "compiler/requests.h"
#include "passes/analysis/position_tables.h"
#include "passes/edit/patch.h"
#include "passes/interface/cut.h"
#include "passes/interface/signatures.h"
#include "passes/resize/decoder_knowledge.h"
#include "passes/target/tables/litert_lm.h"

namespace shaper {
namespace {

using lm::Feed;

constexpr int64_t largest_context = int64_t{1} << 24U;
constexpr size_t most_prefills = 64;

/// The shapes that a resize asks for. Each input that is touched has all its axes given.
class ShapeRequest {
 public:
  void set(const lm::Port& input, size_t axis, const GivenSize& size) {
    const auto [entry, is_new] = shapes.try_emplace(input.value);
    for (size_t at = 0; is_new && at < input.sizes.size(); ++at) {
      const int64_t old = input.sizes[at];
      entry->second.push_back(old == lm::dynamic ? GivenSize{} : GivenSize{.number = old});
    }
    if (axis < input.sizes.size()) entry->second[axis] = size;
  }

  /// For a signature of any model that reads the caches of `model`.
  void set_cache_length(const lm::LanguageModel& model, const lm::Step& step,
                        const GivenSize& length) {
    bool reads_caches = false;
    for (const lm::SizedState& state : model.states()) {
      const lm::Port* input = find_port(step.inputs, state.name);
      if (input == nullptr || !state.axis || input->size(*state.axis) != state.length) continue;
      set(*input, *state.axis, model.is_full(state) ? length : GivenSize{.number = state.length});
      reads_caches |= model.is_full(state);
    }
    for (const Feed feed : {Feed::mask, Feed::local_mask}) {
      const bool is_ring_mask = feed == Feed::local_mask && model.has_ring_mask();
      if (reads_caches && !is_ring_mask && step.width(feed) == model.cache_length())
        set(*step.input(feed), step.input(feed)->sizes.size() - 1, length);
    }
  }

  void set_tokens(const lm::LanguageModel& model, const lm::Step& prefill, const GivenSize& count) {
    for (const auto& [name, input] : prefill.inputs) {
      const auto feed = lm::feed_named(name);
      const auto axis = feed ? token_axis(input, *feed) : std::nullopt;
      if (!axis || input.size(*axis) != prefill.length()) continue;
      set(input, *axis, count);
      if (feed == Feed::local_mask && model.has_ring_mask())
        set(input, *axis + 1, {.number = input.width() - prefill.length() + *count.number});
    }
  }

  resize::NewShapes shapes;
};

std::set<int64_t> stored_sizes(const Module& module) {
  std::set<int64_t> sizes;
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values())
      sizes.insert(value.stored.sizes.begin(), value.stored.sizes.end());
  }
  return sizes;
}

}  // namespace

Model::LanguageEdit::LanguageEdit(Session& session, const Pipeline& asked, Output output)
    : session_(session),
      asked_(asked),
      output_(output),
      before_(settled(session)),
      choices_(choices_of(asked.choose)),
      context_(asked.context.value_or(output == Output::plain && !before_.is_dynamic()
                                          ? before_.cache_length()
                                          : context_of(before_, *session.language))),
      cache_length_(before_.cache_length()) {
  require_language_model(before_);
  check_request();
}

lm::LanguageModel Model::LanguageEdit::settled(Session& session) {
  session.settle_sizes();
  return {session.module(), session.language->states};
}

lm::LanguageModel Model::LanguageEdit::present() const {
  return {session_.module(), session_.language->states};
}

void Model::LanguageEdit::check_request() const {
  if (asked_.context && (context_ < 2 || context_ > largest_context))
    fail<BadRequest>("a context has from 2 to {} tokens, not {}", largest_context, context_);
  if (asked_.prefill.size() > most_prefills)
    fail<BadRequest>("there can be at most {} prefill lengths", most_prefills);
  if (!asked_.prefill.empty() && asked_.dynamic_context)
    fail<BadRequest>("--dynamic_context takes a prompt of any length, and so excludes --prefill");
  if (!asked_.prefill.empty() && before_.is_dynamic())
    fail("its prefill takes any number of tokens already\n  hint: start from the static model");
  if (before_.has_ring_mask() && before_.rings().empty()) {
    fail(
        "its ring buffers are as long as its global caches, and nothing tells them apart\n"
        "  hint: edit the bundle, whose ExecutorMetadata does");
  }
  if (!asked_.dynamic_context) return;
  if (asked_.target == "gpu") fail<BadRequest>("a dynamic context runs only on the CPU");
  if (!before_.rings().empty() || before_.decode()->input(Feed::local_mask) != nullptr) {
    fail(
        "it has a ring buffer or a local mask, which LiteRT-LM cannot combine with a dynamic "
        "context\n  hint: --context makes the cache shorter");
  }
}

void Model::LanguageEdit::check_prefill(int64_t length) const {
  if (length < 1) fail<BadRequest>("a prefill takes at least one token, not {}", length);
  if (length > context_) {
    fail(
        "a prefill of {} tokens does not fit into the context of {}\n  hint: raise that with "
        "--context",
        length, context_);
  }
  if (const int64_t most = longest_prefill(before_, *session_.language); length > most) {
    fail(
        "a prefill of {} tokens would overwrite some that it needs in the ring buffer of {}\n"
        "  hint: it can take at most {}",
        length, *before_.rings().begin(), most);
  }
}

/// It is made of the signature that is nearest in length. Those come last in which the length is
/// hard to tell from other numbers: 1, 2, or that of a ring buffer.
Model::LanguageEdit::Prefill Model::LanguageEdit::prefill_of(int64_t length) const {
  const std::vector<const lm::Step*> prefills = before_.prefills();
  if (prefills.empty()) fail("it has no prefill signature that others could be made of");
  const std::set<int64_t> rings = before_.rings();
  const lm::Step* source = std::ranges::min(prefills, {}, [&](const lm::Step* step) {
    const int64_t old = step->length();
    return std::tuple(old != length, old == 1, old == 2 || rings.contains(old),
                      std::abs(old - length));
  });
  if (source->length() == 1 && length != 1) {
    fail(
        "its only prefill takes one token, and so does not show which axes would grow\n"
        "  hint: start from a model with a longer one");
  }
  return {.source = source, .length = length, .key = fmt::format("prefill_{}", length)};
}

/// Those that the model has, without any that are longer than the new context.
std::vector<Model::LanguageEdit::Prefill> Model::LanguageEdit::fitting_prefills() const {
  std::vector<Prefill> kept;
  for (const lm::Step& step : before_.steps()) {
    const int64_t length = step.length();
    const int64_t loaded = output_ == Output::plain ? length : lm::length_on_loading(length);
    if (step.is_prefill() && loaded <= context_)
      kept.push_back({.source = &step, .length = length, .key = step.key});
  }
  if (!kept.empty() || before_.prefills().empty()) return kept;
  return {prefill_of(lm::is_placeholder(context_) ? context_ - 1 : context_)};
}

std::vector<Model::LanguageEdit::Prefill> Model::LanguageEdit::wanted_prefills() const {
  if (asked_.dynamic_context) {
    const lm::Step* source = prefill_of(0).source;
    const int64_t length = std::min(source->length(), asked_.context.value_or(INT64_MAX));
    return {{.source = source, .length = length, .key = "prefill"}};
  }
  if (asked_.prefill.empty()) return fitting_prefills();
  std::vector<Prefill> prefills;
  for (const int64_t length : std::set(asked_.prefill.begin(), asked_.prefill.end())) {
    check_prefill(length);
    prefills.push_back(prefill_of(length));
  }
  return prefills;
}

/// The runtime replaces every multiple of a placeholder, so a size must be one only if it is meant.
int64_t Model::LanguageEdit::new_cache_length(const std::vector<Prefill>& prefills) const {
  if (!asked_.context || before_.is_dynamic()) return before_.cache_length();
  if (output_ == Output::plain || asked_.dynamic_context) return context_;
  const auto divides = [](int64_t divisor, int64_t size) {
    return size > 0 && size % divisor == 0;
  };
  int64_t length = context_;
  if (output_ == Output::litertlm && has_placeholder_context(before_)) {
    std::set<int64_t> others = stored_sizes(session_.module());
    std::erase_if(others, std::bind_front(divides, before_.cache_length()));
    for (const Prefill& prefill : prefills) {
      others.insert(prefill.length);
      for (const int64_t ring : before_.rings()) others.insert(ring + prefill.length);
    }
    for (const Prefill& prefill : prefills) length = std::max(length, prefill.length);
    ++length;
    while (!lm::is_placeholder(length) ||
           std::ranges::any_of(others, std::bind_front(divides, length)))
      ++length;
    return length;
  }
  const auto is_in_the_way = [&](const Prefill& prefill) {
    return prefill.length > length ||
           (lm::is_placeholder(prefill.length) && divides(prefill.length, length));
  };
  const bool has_mask = before_.decode()->input(Feed::mask) != nullptr;
  while ((has_mask && lm::is_placeholder(length)) || std::ranges::any_of(prefills, is_in_the_way))
    ++length;
  return length;
}

/// They take the place of the first old one.
void Model::LanguageEdit::set_prefill_signatures(const std::vector<Prefill>& prefills) {
  const auto is_as_before = [](const Prefill& each) { return each.key == each.source->key; };
  if (prefills.size() == before_.prefills().size() && std::ranges::all_of(prefills, is_as_before))
    return;
  std::vector<SignatureCopy> copies;
  bool is_placed = false;
  for (const lm::Step& step : before_.steps()) {
    if (!step.is_prefill()) {
      copies.push_back({.of = step.key, .key = step.key});
    } else if (!std::exchange(is_placed, true)) {
      for (const Prefill& each : prefills)
        copies.push_back({.of = each.source->key, .key = each.key});
    }
  }
  session_.change_signatures(
      [&](Module& module) { copy_signatures(module, copies, session_.listener()); });
}

/// A table that is as long as the cache is resized with it. Any other sets a limit.
void Model::LanguageEdit::check_positions() {
  if (!asked_.context) return;
  session_.infer();
  const lm::LanguageModel model = present();
  const Module& module = session_.module();
  for (const lm::PositionTable& table :
       lm::find_position_tables(module, model.decode()->input(Feed::positions)->value)) {
    if (table.rows != model.cache_length() && context_ > table.positions) {
      fail_at(locus_of(module, table.lookup.ref()),
              "{}: its table of positions cannot grow, so the context is at most {}",
              describe(module, table.lookup.ref()), table.positions);
    }
  }
}

/// `tokens` has the new lengths of prefill signatures, by key.
void Model::LanguageEdit::resize(const GivenSize& cache,
                                 const std::map<std::string, GivenSize>& tokens) {
  const lm::LanguageModel model = present();
  const bool changes_cache = cache.number != model.cache_length();
  ShapeRequest request;
  for (const lm::Step& step : model.steps()) {
    const auto count = tokens.find(step.key);
    const bool changes_tokens = count != tokens.end() && count->second.number != step.length();
    if (changes_cache || changes_tokens) request.set_cache_length(model, step, cache);
    if (changes_tokens) request.set_tokens(model, step, count->second);
  }
  if (request.shapes.empty()) return;
  session_.infer();
  resize::Choices choices = choices_;
  choices.known = resize::decoder_knowledge(session_.module(), model, tokens);
  session_.resize_inputs(std::move(request.shapes), choices);
}

/// The runtime never reads them, and sizes their buffer before the inputs have their new shapes.
void Model::LanguageEdit::drop_prefill_logits() {
  const lm::LanguageModel model = present();
  const lm::Port* logits = find_port(model.prefills()[0]->outputs, "logits");
  if (logits == nullptr) return;
  Cut cut{.graph = logits->value.graph,
          .inputs = {},
          .outputs = session_.module()[logits->value.graph].outputs()};
  std::erase(cut.outputs, logits->value.value);
  if (!cut.outputs.empty()) session_.cut(cut);
}

void Model::LanguageEdit::make_dynamic() {
  session_.is_for_cpu = true;
  drop_prefill_logits();
  // Their attributes hold sizes, which cannot be dynamic.
  std::vector<GraphId> graphs;
  for (const Signature& signature : session_.module().signatures) graphs.push_back(signature.graph);
  session_.inline_composites(graphs, Purpose::required);
  resize({.name = "context"}, {{"prefill", {.name = "tokens"}}});
  // The runtime checks a cache that follows a computed RESHAPE against its stored size.
  session_.transform(
      [](Module& module, Inference& /*inference*/) { module.adopt_facts(Placeholders::reset); });
}

std::vector<std::string> Model::LanguageEdit::run() {
  const std::vector<Prefill> prefills = wanted_prefills();
  cache_length_ = new_cache_length(prefills);
  set_prefill_signatures(prefills);
  check_positions();
  std::map<std::string, GivenSize> tokens;
  for (const Prefill& prefill : prefills) tokens[prefill.key] = {.number = prefill.length};
  resize({.number = cache_length_}, tokens);
  if (asked_.dynamic_context && !before_.is_dynamic()) make_dynamic();
  if (asked_.context || asked_.dynamic_context) session_.language->most_tokens = context_;

  session_.infer();
  return describe_context(language_info(present(), *session_.language, output_ != Output::plain));
}

void Model::LanguageEdit::follow(Session& other) const {
  other.settle_sizes();
  ShapeRequest request;
  for (const lm::Step& step : lm::steps_of(other.module()))
    request.set_cache_length(before_, step, {.number = cache_length_});
  if (request.shapes.empty()) return;
  if (asked_.dynamic_context && !before_.is_dynamic())
    fail("it reads the caches of the language model, and cannot take dynamic ones");
  if (cache_length_ != before_.cache_length())
    other.resize_inputs(std::move(request.shapes), choices_);
}

}  // namespace shaper
