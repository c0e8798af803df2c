cbuffer _4_6 : register(b2, space0)
{
    uint _6_m0 : packoffset(c0);
    uint _6_m1 : packoffset(c0.y);
    uint _6_m2 : packoffset(c0.z);
    uint _6_m3 : packoffset(c0.w);
};

RWByteAddressBuffer _9 : register(u0, space0);

void comp_main()
{
    _9.Store(0, _4(_6_m0, _6_m1, _6_m2, _6_m3)._m3);
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
