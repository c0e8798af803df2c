struct _7
{
    float _m0;
    int _m1;
};

RWByteAddressBuffer _11 : register(u0, space0);

void comp_main()
{
    _7 _16;
    _16._m0 = frexp(1.0f, _16._m1);
    _11.Store(0, uint(_16._m1));
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
