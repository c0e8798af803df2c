RWByteAddressBuffer _10 : register(u0, space0);

void comp_main()
{
    _10.Store(0, asuint(ldexp(-128.0f, 0)));
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
