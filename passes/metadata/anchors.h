#pragma once

// A detector's anchors lie on grids: for each of its feature maps, a few for each cell, row by row.

#include <vector>

#include "ir/module.h"

namespace shaper {

struct PlaneSize {
  int64_t height = 0;
  int64_t width = 0;
  friend bool operator==(const PlaneSize&, const PlaneSize&) = default;
};

/// The sizes that anchors depend on.
struct AnchorGrids {
  struct Level {
    PlaneSize cells;
    int64_t channels = 0;  ///< The coordinates of all boxes of one cell.
    friend bool operator==(const Level&, const Level&) = default;
  };

  PlaneSize image;
  std::vector<Level> levels;  ///< None if the graph does not show them.
  friend bool operator==(const AnchorGrids&, const AnchorGrids&) = default;
};

/// The ObjectDetectorOptions for other grids. Each anchor keeps its size in pixels. Refuses where
/// the old anchors do not determine the new ones.
Record regrid_anchors(Storage& storage, Record options, const AnchorGrids& old,
                      const AnchorGrids& now);

}  // namespace shaper
