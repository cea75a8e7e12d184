name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  DOWNLOADS: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}

jobs:
  archive:
    strategy:
      matrix:
        runner: [macos-15-intel, macos-15, windows-2025]
        # A Linux archive needs at least the glibc that it was built with. The container keeps that at 2.35.
        include:
          - {runner: ubuntu-24.04, container: "ubuntu:22.04"}
          - {runner: ubuntu-24.04-arm, container: "ubuntu:22.04"}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - name: Install the libraries that Python links
        if: matrix.container
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates libexpat1 libsqlite3-0
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install .
      - run: python packaging/krew.py --url "$DOWNLOADS"
      - name: Run what was built
        run: |
          mkdir unpacked
          tar -xzf dist/*.tar.gz -C unpacked
          unpacked/kubectl-quota --version | grep -F "kubectl-quota ${GITHUB_REF_NAME#v}"
          unpacked/kubectl-quota usage --snapshot examples/shop.yaml
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: python -m pip install . build
      - run: python -m build
      - run: python packaging/krew.py --url "$DOWNLOADS" --no-build
      - run: gh release create "$GITHUB_REF_NAME" dist/* plugin.yaml --generate-notes --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
