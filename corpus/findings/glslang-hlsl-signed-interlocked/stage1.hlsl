RWByteAddressBuffer _6 : register(u2, space0);

void comp_main()
{
    int _14;
    _6.InterlockedXor(0, 0, _14);
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
