RWByteAddressBuffer _7 : register(u0, space0);
RWByteAddressBuffer _15 : register(u3, space0);

void comp_main()
{
    uint _20 = _7.Load(4);
    _7.Store(0, asuint(-1.0f));
    _15.InterlockedExchange(_20 * 4 + 0, -1.0f, _23);
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
