# A project of its own, which uses an installed Sard:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(UsesSard C CXX)

find_package(Sard 0.1 REQUIRED)

add_executable(run_model ../cpp/run_model.cc)
target_link_libraries(run_model PRIVATE Sard::sard)

add_executable(run_model_static ../c/run_model.c)
target_link_libraries(run_model_static PRIVATE Sard::sard_static)
