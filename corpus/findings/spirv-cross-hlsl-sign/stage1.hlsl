RWByteAddressBuffer _8 : register(u0, space0);

void comp_main()
{
    _8.Store(0, asuint(sign(2.5f)));
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
