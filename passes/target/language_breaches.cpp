#include "passes/target/language_breaches.h"

#include "passes/analysis/uniform_constant.h"
#include "passes/target/tables/litert_lm.h"

namespace shaper::lm {
namespace {

constexpr std::string_view keep_it = "leave it as it was exported";
constexpr std::string_view use_context = "set the context with --context";
constexpr std::string_view use_prefill = "set the lengths with --prefill";
constexpr std::string_view use_dynamic = "use --dynamic_context on the static model";

std::string spell(const Port& port) {
  return fmt::format("{}[{}]", short_name_of(port.type), fmt::join(port.sizes, ","));
}

/// Collects breaches, one for each rule.
class BreachList {
 public:
  /// The rule is `format`, for this `subject`.
  template <class... Arguments>
  void add(std::string_view subject, std::string_view advice,
           fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    std::string rule = fmt::format("{} {}", subject, fmt::string_view(format));
    if (!rules_.insert(rule).second) return;
    all.push_back({.rule = std::move(rule),
                   .reason = fmt::format(format, std::forward<Arguments>(arguments)...),
                   .advice = std::string(advice)});
  }

  Breaches all;

 private:
  std::set<std::string> rules_;
};

bool takes_type(Feed feed, TensorType type) {
  const bool is_real = type == TensorType::FLOAT32 || type == TensorType::FLOAT16;
  switch (feed) {
    case Feed::mask:
    case Feed::local_mask: return is_real || type == TensorType::BOOL;
    case Feed::embeddings:
    case Feed::per_layer_embeddings: return is_real;
    default: return type == TensorType::INT32;
  }
}

bool has_computed_reshape(const Module& module, GraphId id) {
  const Graph& graph = module[id];
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return node.code == OpCode::RESHAPE && node.operand(1) && graph[node.operand(1)].producer;
  });
}

bool stores_ones(const StoredShape& stored) {
  return std::ranges::none_of(std::views::iota(size_t{0}, stored.sizes.size()), [&](size_t axis) {
    return stored.is_dynamic(axis) && stored.sizes[axis] != 1;
  });
}

/// Whether an axis that is a multiple of `size` lies within a longer one than 1.
bool has_rows_of(const StoredShape& stored, int64_t size) {
  const auto outermost = std::ranges::find_if(stored.sizes, [](int32_t each) { return each != 1; });
  return outermost != stored.sizes.end() &&
         std::any_of(outermost + 1, stored.sizes.end(),
                     [&](int32_t each) { return each % size == 0; });
}

class BreachFinder {
 public:
  BreachFinder(const Module& module, const LanguageModel& model) : module_(module), model_(model) {
    for (const State& state : model.states()) state_names_.insert(state.name);
  }

  Breaches run(const Settings& settings) {
    const std::vector<const Step*> prefills = model_.prefills();
    if (prefills.empty())
      found_.add("", "keep one", "needs a signature whose name starts with 'prefill'");
    if (decode_ == nullptr) {
      found_.add("", "keep it", "needs the signature 'decode'");
      return std::move(found_.all);
    }
    const Port* logits = find_port(decode_->outputs, "logits");
    if (logits == nullptr || logits->sizes.size() != 3)
      found_.add("", keep_it, "needs 'decode' to return 'logits', as [batch,tokens,vocabulary]");
    if (model_.states().empty())
      found_.add("", keep_it, "finds no cache, such as 'kv_cache_k_0', among the inputs");
    if (settings.is_of_bundle) check_settings(settings);
    check_step(*decode_);
    for (const Step* prefill : prefills) {
      check_step(*prefill);
      check_prefill(*prefill);
    }
    if (model_.is_dynamic()) check_dynamic();
    if (has_placeholder_context(model_)) check_constants();
    return std::move(found_.all);
  }

 private:
  void check_settings(const Settings& settings) {
    constexpr std::string_view advice = "use a bundle whose ExecutorMetadata says so";
    if (model_.has_ring_mask() && settings.sliding_window == 0)
      found_.add("", advice, "needs the sliding_window_size of a ring buffer");
    const auto is_misread = [](const State& state) {
      return state.type == State::Type::global_key && state.axis != 2;
    };
    if (settings.states.empty() && decode_->input(Feed::mask) == nullptr &&
        std::ranges::any_of(model_.states(), is_misread))
      found_.add("", advice, "cannot tell which axis of a cache holds its tokens");
  }

  void check_step(const Step& step) {
    if (step.input(Feed::tokens) == nullptr && step.input(Feed::embeddings) == nullptr)
      found_.add("", keep_it, "needs 'tokens' or 'embeddings' in {}", quote(step.key));
    if (step.input(Feed::positions) == nullptr)
      found_.add("", keep_it, "needs 'input_pos' in {}", quote(step.key));
    for (const auto& [name, port] : step.inputs) {
      if (const auto feed = feed_named(name)) {
        check_feed(step, port, *feed);
      } else if (!state_names_.contains(name)) {
        found_.add(name, keep_it, "does not fill the input {}; beside the states it fills {}",
                   quote(name),
                   fmt::join(feed_names | std::views::transform(&FeedName::name), ", "));
      }
    }
    for (const SizedState& state : model_.states()) check_state(step, state);
  }

  void check_feed(const Step& step, const Port& port, Feed feed) {
    const std::string& name = port.name;
    if (!takes_type(feed, port.type))
      found_.add(name, keep_it, "cannot fill {} as {}", quote(name), name_of(port.type));
    if (!decode_->inputs.contains(name))
      found_.add(name, keep_it, "fills {} only if 'decode' has it too", quote(name));
    const auto axis = token_axis(port, feed);
    const int64_t tokens = step.is_prefill() ? step.length() : 1;
    if (axis && tokens != 0 && port.size(*axis) != tokens) {
      found_.add(name, use_prefill, "gives {} {}, but its {} is {}", quote(step.key),
                 tokens == dynamic ? "any number of tokens"
                                   : counted(static_cast<size_t>(tokens), "token"),
                 quote(name), spell(port));
    }
    if (feed != Feed::mask && feed != Feed::local_mask) return;
    const bool is_ring_mask = feed == Feed::local_mask && !rings_.empty();
    const int64_t width =
        is_ring_mask ? *rings_.begin() + (step.is_prefill() ? tokens : 0) : model_.cache_length();
    if (width != 0 && port.width() != width) {
      found_.add(name, use_context, "needs {} of {} to be {} wide, like its cache, and not {}",
                 quote(name), quote(step.key), width, spell(port));
    }
    const bool is_replaced = is_placeholder(width) || (has_placeholder_context(model_) &&
                                                       width % model_.cache_length() == 0);
    if (is_ring_mask && is_replaced) {
      found_.add(name, "choose another prefill length",
                 "would take the width of {} in {}, which is {}, for a placeholder", quote(name),
                 quote(step.key), width);
    }
  }

  void check_state(const Step& step, const SizedState& state) {
    const Port* given = find_port(step.inputs, state.name);
    const Port* returned = find_port(step.outputs, state.name);
    const Port* in_decode = find_port(decode_->inputs, state.name);
    if (given == nullptr || returned == nullptr) {
      return found_.add(state.name, keep_it, "needs the state {} as an input and an output of {}",
                        quote(state.name), quote(step.key));
    }
    if (given->value == returned->value) {
      found_.add(state.name, keep_it, "would get the state {} back from {} unchanged",
                 quote(state.name), quote(step.key));
    }
    for (const Port* port : {given, returned}) {
      if (in_decode == nullptr ||
          (port->type == in_decode->type && port->sizes == in_decode->sizes))
        continue;
      found_.add("", "change it in all signatures, as --context does",
                 "keeps {} in one buffer, but it is {} in {} and {} in 'decode'", quote(state.name),
                 spell(*port), quote(step.key), spell(*in_decode));
    }
    if (!stores_ones(module_[returned->value].stored) &&
        has_computed_reshape(module_, returned->value.graph))
      found_.add("", use_dynamic, "needs 1 as the stored size of a dynamic cache");
  }

  void check_prefill(const Step& prefill) {
    for (const auto& [name, port] : decode_->inputs) {
      if (feed_named(name) && !prefill.inputs.contains(name))
        found_.add(name, keep_it, "needs {} in {}, as in 'decode'", quote(name),
                   quote(prefill.key));
    }
    if (!rings_.empty() && prefill.length() > *rings_.begin()) {
      found_.add("", use_prefill,
                 "would write the {} tokens of {} over each other, in a ring of {}",
                 prefill.length(), quote(prefill.key), *rings_.begin());
    }
    if (model_.has_ring_mask() && prefill.length() == 1)
      found_.add("", "take 2 or more", "misreads the ring buffer's mask in a prefill of one token");
    if ((prefill.length() == dynamic) != model_.is_dynamic())
      found_.add("", use_dynamic,
                 "needs the prefill length and the cache both dynamic, or neither");
  }

  /// The runtime shortens a constant by its shape alone, which keeps only its first row right.
  void check_constants() {
    for (const GraphId graph : module_.graph_ids()) {
      for (const ValueId id : module_[graph].value_ids()) {
        const Tensor tensor(module_, {graph, id});
        if (tensor.buffer().empty() || !has_rows_of(tensor.value().stored, model_.cache_length()) ||
            read_scalar(tensor))
          continue;
        found_.add("", "leave out the rewrite that made it",
                   "would misread {}, whose rows are a multiple of the placeholder {}",
                   describe(module_, tensor.ref()), model_.cache_length());
      }
    }
  }

  void check_dynamic() {
    if (std::ranges::count(model_.steps(), "prefill", &Step::key) == 0)
      found_.add("", use_dynamic, "needs the signature 'prefill' for a dynamic cache");
    if (decode_->input(Feed::local_mask) != nullptr)
      found_.add("", "keep the cache static", "never resizes a local mask");
    if (decode_->input(Feed::mask) == nullptr)
      found_.add("", "keep the cache static", "needs the input 'mask' for a dynamic cache");
  }

  const Module& module_;
  const LanguageModel& model_;
  const Step* decode_ = model_.decode();
  std::set<int64_t> rings_ = model_.rings();
  std::set<std::string_view> state_names_;
  BreachList found_;
};

void compare_states(const LanguageModel& before, const LanguageModel& now, BreachList& found) {
  for (const SizedState& state : before.states()) {
    const Port* old = find_port(before.decode()->inputs, state.name);
    const Port* port = find_port(now.decode()->inputs, state.name);
    if (old == nullptr) continue;
    if (port == nullptr) {
      found.add(state.name, keep_it, "needs the state {}", quote(state.name));
      continue;
    }
    std::vector<int64_t> sizes = old->sizes;
    if (before.is_full(state) && *state.axis < sizes.size())
      sizes[*state.axis] = port->size(*state.axis);
    if (sizes != port->sizes) {
      found.add("", keep_it, "needs {} to stay {}, but for the length of a global cache",
                quote(state.name), spell(*old));
    }
  }
}

}  // namespace

void refuse_any(const Breaches& breaches) {
  constexpr size_t most_listed = 8;
  if (breaches.empty()) return;
  std::string lines;
  for (const Breach& breach : breaches | std::views::take(most_listed))
    lines += fmt::format("\n  {} {}; {}", target_name, breach.reason, breach.advice);
  if (breaches.size() > most_listed)
    lines += fmt::format("\n  and {} more", breaches.size() - most_listed);
  fail("LiteRT-LM would not run the bundle, or would write other text with it{}", lines);
}

Breaches find_breaches(const Module& module, const LanguageModel& model, const Settings& settings) {
  return BreachFinder(module, model).run(settings);
}

Breaches find_embedder_breaches(const LanguageModel& model, Feed feed, const Module* embedder) {
  const Port* wanted = model.decode() == nullptr ? nullptr : model.decode()->input(feed);
  if (wanted == nullptr) return {};
  const auto count = [](const Port& port) { return product(to_dims(port.sizes)); };
  BreachList found;
  const std::vector<Step> steps = embedder == nullptr ? std::vector<Step>{} : steps_of(*embedder);
  if (steps.empty() || steps[0].inputs.size() != 1 || steps[0].outputs.size() != 1) {
    found.add(wanted->name, keep_it, "needs an embedder that makes {} of a token",
              quote(wanted->name));
    return found.all;
  }
  const Port& token = steps[0].inputs.begin()->second;
  const Port& embedding = steps[0].outputs.begin()->second;
  if (count(token) != 1 || token.type != TensorType::INT32 || count(embedding) != count(*wanted) ||
      embedding.type != wanted->type) {
    found.add(wanted->name, "keep the signature for one token first",
              "needs {} of one token from the embedder's first signature, but {} makes {} of {}",
              spell(*wanted), quote(steps[0].key), spell(embedding), spell(token));
  }
  return found.all;
}

Breaches find_harmful_changes(const LanguageModel& before, const LanguageModel& now,
                              const Settings& settings) {
  if (before.decode() == nullptr || now.decode() == nullptr || before.prefills().empty()) return {};
  BreachList found;
  for (const auto& [name, port] : before.decode()->inputs) {
    const auto feed = feed_named(name);
    if (feed && now.decode()->input(*feed) == nullptr)
      found.add(name, keep_it, "needs the input {}, under that name", quote(name));
  }
  const Port* old_logits = find_port(before.decode()->outputs, "logits");
  const Port* logits = find_port(now.decode()->outputs, "logits");
  if (old_logits != nullptr && logits != nullptr && spell(*old_logits) != spell(*logits))
    found.add("", keep_it, "needs 'logits' to stay {}", spell(*old_logits));
  compare_states(before, now, found);
  if (before.updates_caches_in_composites() && !now.updates_caches_in_composites() &&
      !now.is_dynamic()) {
    found.add("", "give --target litert-lm or gpu",
              "does not start on a GPU without the composites that update the caches");
  }
  if (has_placeholder_context(now) && !has_placeholder_context(before)) {
    found.add("", use_context, "would take the context of {}, which is a prime, for a placeholder",
              now.cache_length());
  }
  const int64_t most_at_once = longest_prefill(before, settings);
  for (const Step* prefill : now.prefills()) {
    const int64_t length = prefill->length();
    if (now.is_dynamic() && !before.is_dynamic() && prefill->outputs.contains("logits"))
      found.add("", use_dynamic, "may fail on the 'logits' of a dynamic prefill");
    if (length > most_at_once) {
      found.add("", use_prefill, "can write at most {} tokens at once into the ring buffer, not {}",
                most_at_once, length);
    }
    if (is_placeholder(length) &&
        std::ranges::count(before.prefills(), length, &Step::length) == 0) {
      found.add("", fmt::format("take {} or {}", length - 1, length + 1),
                "would take the prefill length {}, which is a prime, for a placeholder", length);
    }
  }
  return found.all;
}

}  // namespace shaper::lm
