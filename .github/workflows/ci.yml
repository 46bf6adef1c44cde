name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  metal:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      SKBUILD_CMAKE_DEFINE: PLANISH_REQUIRE_METALLIB=ON
      MTL_DEBUG_LAYER: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Apple's shader compiler if it is missing
        run: xcrun -sdk macosx metal --version || xcodebuild -downloadComponent MetalToolchain
      - run: make install .venv/group-test
      # A device that is named and missing fails both of these.
      - run: .venv/bin/python -m planish check metal
      - run: .venv/bin/python -m pytest -n auto --devices=cpu,metal

  # The oldest compiler, and a Mac with no shader compiler. macOS 14's virtual GPU has no
  # SIMD-group matrices, so only its CPU is tested.
  toolchains:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-14, tools: /Applications/Xcode_15.4.app, device: cpu}
          - {os: macos-15, tools: /Library/Developer/CommandLineTools, device: metal}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo xcode-select --switch ${{ matrix.tools }}
      - run: make install
      - run: .venv/bin/python -m planish check ${{ matrix.device }}

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Install Apple's shader compiler if it is missing
        if: runner.os == 'macOS'
        run: xcrun -sdk macosx metal --version || xcodebuild -downloadComponent MetalToolchain
      - uses: pypa/cibuildwheel@v3.1.4
        env:
          CIBW_SKIP: "*-musllinux* cp3??t-*"
          CIBW_ENVIRONMENT_MACOS: >-
            MACOSX_DEPLOYMENT_TARGET=14.0 SKBUILD_CMAKE_DEFINE=PLANISH_REQUIRE_METALLIB=ON
          CIBW_TEST_COMMAND: python -m planish check
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
