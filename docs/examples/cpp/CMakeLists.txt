cmake_minimum_required(VERSION 3.20)
project(train_svm LANGUAGES CXX)

find_package(pylinclf CONFIG REQUIRED)
add_executable(train_svm train_svm.cpp)
target_link_libraries(train_svm PRIVATE pylinclf::core)
