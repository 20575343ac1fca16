# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 4.4)
project(client C)

find_package(ralloc REQUIRED)
add_executable(client client.c)
target_link_libraries(client ralloc::ralloc)

add_executable(client-static client.c)
target_link_libraries(client-static ralloc::static)
