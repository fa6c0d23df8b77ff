# What the toolbox adds to the engine, besides its sources.

target_link_libraries(sard_engine PRIVATE sard::json)
