#pragma once

#include <exception>

#include "compiler/session.h"

namespace shaper {

/// Puts a session back as it was if an exception ends this scope. The module is copied only once
/// something is about to change it, so a call that just gives sizes costs next to nothing.
class Model::Session::Transaction {
 public:
  enum class Kind : uint8_t {
    edit,   ///< Does nothing within another, or if the settings ask for no undoing.
    trial,  ///< Can always be undone.
  };

  explicit Transaction(Session& session, Kind kind = Kind::edit);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  /// Gives up a trial. Nothing may change the session between this and the end of the scope.
  void undo() noexcept;
  /// To be called before the module changes.
  void save_module();

 private:
  Session& session_;
  Transaction* outer_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::optional<ModelState> state_;  ///< Nothing if there is nothing to undo.
  std::unique_ptr<GivenSizes> given_;
  std::optional<ModuleContents> module_;
  size_t included_sources_ = 0;
  /// An edit that is tried again warns again; the next trial does not.
  std::optional<std::set<std::string>> warned_;
};

}  // namespace shaper
