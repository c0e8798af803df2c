//! AmberScript and VkScript readers and writers for warpcheck.
