add_library(tensorsort_peers MODULE peers.cu)
target_link_options(tensorsort_peers PRIVATE LINKER:--exclude-libs,ALL)
