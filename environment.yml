# Everything needed to build, test and lint. ./dev creates it in .deps/conda, and for a mere build stops at
# the frameworks.
name: ckptscope
channels:
  - conda-forge
dependencies:
  # Build
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - ccache
  - pkg-config
  - patchelf
  - freetype  # its licence text, for the archive
  # Libraries
  - qt6-main >=6.4,<7
  - libgl-devel
  - libtorch >=2.10,<3 cpu_generic*
  - nlohmann_json >=3.11,<4
  - rapidjson
  - utfcpp
  - cli11 >=2.1,<3
  - fmt >=9
  - libdeflate
  - zlib
  - zstd
  - re2
  - libcurl >=7.88
  # The frameworks that the tests take their truth from
  - python >=3.11,<3.14
  - pytorch >=2.10,<3 cpu_generic*
  - safetensors >=0.4
  - transformers >=4.40,<6
  - pytorch-lightning >=2,<3
  - peft >=0.10,<1
  - timm >=1,<2
  - numpy
  # The servers that the tests of remote places start, and the peer that the benchmark races
  - openssh
  - minio-server
  - s5cmd
  # Linters. Major versions of clang-format disagree, so packaging/debian-packages.txt names the same one.
  - clang-tools 22.*
  - clang-22  # for the sanitizers and the fuzzer, and the built-in headers that clang-tidy needs
  - ruff
  - mypy
