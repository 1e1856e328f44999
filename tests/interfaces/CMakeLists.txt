# Builds one of the folders here, by -DPACKAGE=NAME: the least of ros2_control's interfaces that the bridge uses.
cmake_minimum_required(VERSION 3.21)
project(${PACKAGE})
set(package_dir ${CMAKE_CURRENT_SOURCE_DIR}/${PACKAGE})

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
configure_file(package.xml.in ${CMAKE_BINARY_DIR}/package.xml)
ament_package_xml(DIRECTORY ${CMAKE_BINARY_DIR})

file(GLOB files RELATIVE ${package_dir} ${package_dir}/*/*)
list(TRANSFORM files PREPEND "${package_dir}:")
rosidl_generate_interfaces(${PACKAGE} ${files})

# The wheels name the Python headers of the machine that built them.
get_directory_property(targets IMPORTED_TARGETS)
foreach(target ${targets})
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(folders)
    list(FILTER folders EXCLUDE REGEX "^/opt/(python|_internal)/")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endforeach()
