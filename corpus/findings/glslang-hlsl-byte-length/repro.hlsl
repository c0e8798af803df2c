RWByteAddressBuffer _7 : register(u0, space0);
RWByteAddressBuffer _11 : register(u2, space0);

void comp_main()
{
    uint _15;
    _7.GetDimensions(_15);
    _15 = (_15 - 0) / 4;
    _11.Store(0, _15);
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
