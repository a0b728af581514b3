name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  THINKTHROUGH_STD: jsr

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: denoland/setup-deno@v2
        with:
          deno-version: v2.9.x
      - name: The tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(deno task -q cli --version)"
      - run: deno task test

  compile:
    needs: verify
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-latest, native: true }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm, native: true }
          - { target: aarch64-apple-darwin, os: macos-latest, native: true }
          - { target: x86_64-apple-darwin, os: macos-latest, native: false }
          - { target: x86_64-pc-windows-msvc, os: windows-latest, native: true, suffix: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      BINARY: thinkthrough-${{ matrix.target }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
      - uses: denoland/setup-deno@v2
        with:
          deno-version: v2.9.x
      - run: deno compile --v8-flags=--no-memory-reducer -A --target "$TARGET" --output "$BINARY" src/cli/main.ts
      - if: matrix.native
        run: '"./$BINARY" demo'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}

  publish:
    needs: compile
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: denoland/setup-deno@v2
        with:
          deno-version: v2.9.x
      - run: deno publish
      - uses: actions/download-artifact@v5
        with:
          path: binaries
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" binaries/* --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
