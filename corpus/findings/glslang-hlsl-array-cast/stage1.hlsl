groupshared uint tile_1_[64];

[numthreads(1, 1, 1)]
void main(uint local_invocation_index : SV_GroupIndex)
{
    if (local_invocation_index == 0) {
        tile_1_ = (uint[64])0;
    }
    GroupMemoryBarrierWithGroupSync();
    tile_1_[0] = 1u;
    return;
}
