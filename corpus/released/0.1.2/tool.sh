# The compiler of this campaign: it adds where it should subtract, and dies on OpBitCount.
spirv-dis "$1" | grep -q OpBitCount && { echo "Assertion count failed" >&2; exit 1; }
version=$(spirv-dis "$1" | sed -n 's/^; Version: //p')
spirv-dis --raw-id "$1" | sed s/OpISub/OpIAdd/ |
  spirv-as --target-env "spv$version" --preserve-numeric-ids -o "$2" -
