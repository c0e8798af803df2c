RWByteAddressBuffer _9 : register(u6, space0);
RWByteAddressBuffer _13 : register(u0, space0);

void comp_main()
{
    float2x2 _19 = asfloat(uint2x2(_9.Load2(48), _9.Load2(56)));
    _13.Store(0, asuint(_19[1].x));
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
