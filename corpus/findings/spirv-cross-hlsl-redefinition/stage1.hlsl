RWByteAddressBuffer _8 : register(u0, space0);

void comp_main()
{
    float _14 = log(0.0f + sqrt(0.0f * 0.0f + 1.0f));
    float _14 = log(0.0f + sqrt(0.0f * 0.0f + 1.0f));
    _8.Store(0, asuint(_14));
    _8.Store(0, asuint(_14));
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
