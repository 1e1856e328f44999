# For colcon. It is ament_cmake because ament_python cannot read this pyproject.toml. Nothing is compiled.
cmake_minimum_required(VERSION 3.16)
project(sealegs NONE)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)

foreach(package curriculum policies robot_bridge sealegs sim)
  ament_python_install_package(${package})
endforeach()

# With whichever Python is active when it runs, because that is where pip has put the libraries.
file(WRITE ${CMAKE_BINARY_DIR}/script/sealegs "#!/usr/bin/env python3\nfrom sealegs.cli import main\n\nraise SystemExit(main())\n")
file(COPY ${CMAKE_BINARY_DIR}/script/sealegs DESTINATION ${CMAKE_BINARY_DIR}/runnable
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
foreach(folder bin lib/${PROJECT_NAME})
  install(PROGRAMS ${CMAKE_BINARY_DIR}/runnable/sealegs DESTINATION ${folder})
endforeach()
install(DIRECTORY launch examples DESTINATION share/${PROJECT_NAME})

ament_package()
