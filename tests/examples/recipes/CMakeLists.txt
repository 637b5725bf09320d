# A game's project around the recipe "CMake".
cmake_minimum_required(VERSION 3.14)
project(game C)
add_executable(game fetched.c)
include(fetch.cmake)
