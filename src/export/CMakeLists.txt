# The namespace is `exporter`, since `export` is a keyword of C++.
find_package(CURL REQUIRED)

pinbad_module(export USES catalog http report LIBRARIES CURL::libcurl PkgConfig::re2)
