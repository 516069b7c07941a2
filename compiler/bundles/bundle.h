#pragma once

#include "compiler/session.h"
#include "exporters/bundles/bundle_exporter.h"
#include "passes/metadata/bundle_sizes.h"
#include "passes/target/language_breaches.h"

namespace shaper {

/// A .litertlm or .task file, with a Model of its own for each model in it.
class Model::Bundle {
 public:
  struct Member {
    std::string name;
    const BundleSection* section = nullptr;
    Model model;
    std::vector<InputHistory> inputs;  ///< As the metadata knows them.
  };

  /// Puts back the members and the metadata if an exception ends this scope.
  class Transaction;

  /// `file` stands for the bundle in messages, and has no module. Throws the public errors.
  Bundle(std::shared_ptr<Session> file, std::shared_ptr<const Source> source, BundleLayout layout,
         const Settings& settings);
  /// An independent copy.
  Bundle(const Bundle& other, const Settings& settings);

  [[nodiscard]] const BundleLayout& layout() const { return *layout_; }
  [[nodiscard]] std::vector<Member>& members() { return members_; }
  Member& find(std::string_view name);
  /// An empty name selects none, and gives the first.
  Member& select(std::string_view name);
  [[nodiscard]] bool has_selection() const { return !selected_.empty(); }
  /// The one with the signature `decode`, or null.
  Member* language_member();
  /// What the metadata would say of it, if the bundle were written now.
  lm::Settings language_settings();

  PipelineResult compile(const Pipeline& pipeline);
  /// For an output that holds one model.
  Model& only_model(const std::string& path);
  std::vector<std::string> diff(Bundle& other);
  void save(const std::string& path);
  /// The models as they are now, and the metadata that holds their sizes.
  NewSections new_sections();
  void write(NewSections contents, Sink& sink);

 private:
  /// The language model as it was read or put in. Edits may keep what it breached, and add nothing.
  struct Baseline {
    lm::LanguageModel model;
    std::set<std::string> breached_rules;
  };

  static std::vector<InputHistory> inputs_of(const Module& module);
  void read_members(const BundleLayout& layout, const std::string& folder,
                    const Settings& settings);
  [[nodiscard]] std::string new_name(std::string name) const;
  [[nodiscard]] std::string list_names() const;
  /// Whether it does not lie in a bundle within this one.
  [[nodiscard]] bool is_outermost(const Member& member) const;
  /// What each member gets of the options.
  std::vector<Pipeline> share_out(const Pipeline& pipeline);
  /// The messages of this bundle, or of one inside it, with the sizes that its models now have.
  BundleMessages updated_messages(const BundleLayout& layout, const Listener& listener);
  void add_metadata(const BundleLayout& layout, NewSections& contents);

  // In language_bundle.cpp.
  void find_language_model();
  [[nodiscard]] const Module* model_of_type(std::string_view type) const;
  Breaches find_breaches(const lm::LanguageModel& model);
  void require_no_new_breach();
  void note_inputs();
  void settle_metadata();
  void store_language_settings();
  std::vector<std::string> edit_language_model(const Pipeline& pipeline);

  // In replacement.cpp.
  /// Returns the lines for the summary.
  std::vector<std::string> replace(const Replacement& replacement);
  std::optional<lm::Settings> adopt_metadata(Bundle& donor);
  std::vector<std::string> adopt_language_model(const Module& old, Bundle* donor);

  std::shared_ptr<Session> file_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const BundleLayout> layout_;
  std::vector<Member> members_;
  BundleMessages messages_;  ///< They describe the members' `inputs`.
  std::shared_ptr<const Baseline> baseline_;
  std::string selected_;
};

class Model::Bundle::Transaction {
 public:
  explicit Transaction(Model& owner);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

 private:
  Model& owner_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::vector<std::pair<std::shared_ptr<Session>, std::vector<InputHistory>>> members_;
  BundleMessages messages_;
  std::shared_ptr<const Baseline> baseline_;
};

}  // namespace shaper
