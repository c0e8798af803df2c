struct _5
{
    uint _m0;
    uint _m1;
};

RWByteAddressBuffer _8 : register(u0, space0);

void comp_main()
{
    _5 _13;
    _13._m0 = uaddCarry(1u, 1u, _13._m1);
    _8.Store(0, _13._m1);
}

[numthreads(1, 1, 1)]
void main()
{
    comp_main();
}
