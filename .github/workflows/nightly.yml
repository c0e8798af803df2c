name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked --bin warpcheck
      - uses: actions/upload-artifact@v4
        with:
          name: warpcheck
          path: target/release/warpcheck

  driver:
    needs: build
    runs-on: ubuntu-latest
    # scripts/install-driver pins each driver to the version of its baseline, from Debian 12.
    container: rust:1-bookworm
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        driver: [lavapipe-debian, lavapipe-current, swiftshader]
        shard: [1, 2, 3, 4]
    env:
      WARPCHECK: bin/warpcheck
      WARPCHECK_SEED: ${{ github.run_id }}
      # A campaign on Mesa 22 only meets new forms of loop bugs that later releases have fixed.
      WARPCHECK_CASES: ${{ matrix.driver == 'lavapipe-debian' && '0' || '20000' }}
      WARPCHECK_CONFORMANCE_DIR: cts/external/vulkancts/data/vulkan/amber
    steps:
      - uses: actions/checkout@v4
      - name: Get the Amber tests of the Vulkan CTS
        uses: actions/checkout@v4
        if: vars.CTS_COMMIT != ''
        with:
          repository: KhronosGroup/VK-GL-CTS
          ref: ${{ vars.CTS_COMMIT }}
          path: cts
          sparse-checkout: external/vulkancts/data/vulkan/amber
      - name: Keep those that the baselines cover
        if: vars.CTS_COMMIT != ''
        run: scripts/select-cts cts
      - uses: actions/download-artifact@v4
        with:
          name: warpcheck
          path: bin
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.driver == 'lavapipe-current'
      - name: Tests and campaign
        run: |
          chmod +x "$WARPCHECK"
          [ -d cts ] || unset WARPCHECK_CONFORMANCE_DIR
          scripts/nightly ${{ matrix.driver }} ${{ matrix.shard }}/4 results
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.driver }}-${{ matrix.shard }}
          path: results

  libfuzzer:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: fuzz/corpus
          key: fuzz-corpus-${{ github.run_id }}
          restore-keys: fuzz-corpus-
      - run: scripts/nightly-libfuzzer 600
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: fuzz/corpus
          key: fuzz-corpus-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: libfuzzer-artifacts
          path: fuzz/artifacts

  report:
    needs: driver
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    env:
      WARPCHECK: bin/warpcheck
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: warpcheck
          path: bin
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - name: Get the previous night's summary
        uses: actions/cache/restore@v4
        with:
          path: report/summary.json
          key: summary-${{ github.run_id }}
          restore-keys: summary-
      - name: Merge
        run: |
          chmod +x "$WARPCHECK"
          [ ! -d report ] || mv report earlier
          scripts/nightly-report results report earlier
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: report/summary.json
          key: summary-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
