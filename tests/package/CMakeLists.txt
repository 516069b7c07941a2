# A project that uses circle-shaper, either installed or from the git repository SHAPER_URL.
cmake_minimum_required(VERSION 3.25)
project(Sample CXX)

if(SHAPER_URL)
  include(FetchContent)
  FetchContent_Declare(CircleShaper GIT_REPOSITORY ${SHAPER_URL} GIT_TAG main)
  FetchContent_MakeAvailable(CircleShaper)
else()
  find_package(CircleShaper 0.2 REQUIRED)
endif()

circle_shaper_add_model(unet INPUT unet.txt OUTPUT "my models/unet.circle"
                        OPTIONS --input_shapes "[1,${SIZE},${SIZE},3]" --config options.toml)

add_executable(resize resize.cpp)
target_link_libraries(resize PRIVATE CircleShaper::circle_shaper)
