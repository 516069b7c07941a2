#pragma once

#include "compiler/session.h"
#include "exporters/bundles/bundle_exporter.h"
#include "passes/metadata/bundle_sizes.h"

namespace shaper {

/// A .litertlm or .task file, with a Model of its own for each model in it.
class Model::Bundle {
 public:
  struct Member {
    std::string name;
    const BundleSection* section = nullptr;
    Model model;
    std::vector<InputHistory> inputs;  ///< As they were read.
  };

  /// `file` stands for the bundle in messages, and has no module. Throws the public errors.
  Bundle(std::shared_ptr<Session> file, std::shared_ptr<const Source> source, BundleLayout layout,
         const Settings& settings);
  /// An independent copy.
  Bundle(const Bundle& other, const Settings& settings);

  [[nodiscard]] std::vector<Member>& members() { return members_; }
  Member& find(std::string_view name);

  PipelineResult compile(const Pipeline& pipeline);
  /// For an output that holds one model.
  Model& only_model(const std::string& path);
  std::vector<std::string> diff(Bundle& other);
  void save(const std::string& path);
  /// The models as they are now, and the metadata that holds their sizes.
  NewSections new_sections();
  void write(NewSections contents, Sink& sink);

 private:
  void read_members(const BundleLayout& layout, const std::string& folder,
                    const Settings& settings);
  [[nodiscard]] std::string new_name(std::string name) const;
  [[nodiscard]] std::string list_names() const;
  /// What each member gets of the options.
  std::vector<Pipeline> share_out(const Pipeline& pipeline);
  void mend_metadata(const BundleLayout& layout, NewSections& contents);

  std::shared_ptr<Session> file_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const BundleLayout> layout_;
  std::vector<Member> members_;
};

}  // namespace shaper
