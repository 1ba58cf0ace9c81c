cmake_minimum_required(VERSION 3.16)
project(server C CXX)
find_package(repgraph REQUIRED)

# The structs of game.json.
find_program(REPGRAPH_COMMAND repgraph REQUIRED)
add_custom_command(OUTPUT game.h DEPENDS game.json
  COMMAND "${REPGRAPH_COMMAND}" schema types "${CMAKE_CURRENT_SOURCE_DIR}/game.json" --lang c > game.h)
add_custom_target(types DEPENDS game.h)
include_directories("${CMAKE_CURRENT_BINARY_DIR}")

add_executable(server server.c)
set_target_properties(server PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(server repgraph::shared)
add_dependencies(server types)

# The same source as C++, with the static library.
configure_file(server.c server.cpp COPYONLY)
add_executable(server_cpp "${CMAKE_CURRENT_BINARY_DIR}/server.cpp")
target_link_libraries(server_cpp repgraph::static)
add_dependencies(server_cpp types)
