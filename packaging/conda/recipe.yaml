# The command line and the Python package: rattler-build build --recipe packaging/conda
package:
  name: ckptscope
  version: "0.2.0"

source:
  path: ../..

build:
  script:
    - python -m pip install . --no-build-isolation --no-deps --config-settings build-dir=build-conda
    - rm $PREFIX/bin/ckptscope  # the program itself takes the place of pip's script
    - cmake --install build-conda --prefix $PREFIX --component programs --strip

requirements:
  build:
    - ${{ compiler("cxx") }}
    - sysroot_linux-64 2.28.*
    - cmake >=3.25
    - ninja
  host:
    - python
    - pip
    - scikit-build-core >=0.11,<1
    - cli11 >=2.1,<3
    - fmt >=9
    - libcurl >=7.88
    - libdeflate
    - nlohmann_json >=3.11,<4
    - rapidjson
    - re2
    - utfcpp
    - zlib
    - zstd
  run:
    - python
    - numpy

tests:
  - script:
      - ckptscope check resources/example/asr-epoch12.pt
      - python -c "import ckptscope; assert len(ckptscope.load('resources/example/asr-epoch12.pt')) == 36"
    files:
      source:
        - resources/example/asr-epoch12.pt

about:
  summary: Inspect, diff, remap and convert PyTorch checkpoints
  license: MIT
  license_file: LICENSE
