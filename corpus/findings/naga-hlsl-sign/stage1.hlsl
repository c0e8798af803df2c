RWByteAddressBuffer data_1_ : register(u0);

[numthreads(1, 1, 1)]
void main()
{
    data_1_.Store(0, asuint(sign(2.5)));
    return;
}
