# Gives the targets repgraph::shared and repgraph::static.
if(NOT TARGET repgraph::shared)
  get_filename_component(_repgraph_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(repgraph::shared SHARED IMPORTED)
  add_library(repgraph::static STATIC IMPORTED)
  set_target_properties(repgraph::shared repgraph::static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_repgraph_prefix}/include")
  set_target_properties(repgraph::shared PROPERTIES
    IMPORTED_LOCATION "${_repgraph_prefix}/lib/librepgraph_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
  set_target_properties(repgraph::static PROPERTIES
    IMPORTED_LOCATION "${_repgraph_prefix}/lib/librepgraph_c.a"
    INTERFACE_LINK_LIBRARIES "@SYSTEM_LIBRARIES@")
  unset(_repgraph_prefix)
endif()
