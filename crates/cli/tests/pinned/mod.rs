//! The digests of what is sent in a few runs. They are the same on every platform, which `repgraph-portable` checks.

/// Only timed ticks sweep the caches, so the warm-up is the quick way to play.
pub const BENCH_FLAGS: &str = "--driver graph --warmup 89 --ticks 1";

/// A scene and its flags, with the digest of what the server sent, and then of what the clients sent.
pub const BENCHES: [(&str, [&str; 2]); 7] = [
    ("medium --connections 80 --actors 1000 --movers 200 --side 900", ["9b5fe6be5684d895", "797ea1c7a5480a1f"]),
    ("medium --connections 80 --actors 1000 --movers 200 --side 900 --game", ["ba11977c8762b0e1", "3a518f1bd850f9cf"]),
    ("crowd --connections 12 --game --rtt-ms 100", ["ab2a425a331081ba", "ce5d91ae755328a4"]),
    (
        "medium --connections 80 --actors 1000 --movers 200 --side 900 --budget 3000 --loss 0.2 --rtt-ms 80",
        ["d2452adb7ee1792a", "38e2783a4542364f"],
    ),
    (
        "forest --connections 30 --actors 5030 --side 600 --loss 0.05 --rtt-ms 100",
        ["651e4d43de278630", "b362b39ab4700230"],
    ),
    (
        "forest --connections 30 --actors 5030 --side 600 --spawned --loss 0.05 --rtt-ms 100",
        ["cdaf67a107aafebc", "806612e9f2396c98"],
    ),
    ("royale --connections 12 --loss 0.05 --rtt-ms 100", ["b3121f70482afd14", "ec6039e7c5ae72f1"]),
];

/// What the server sent in each of the simulator's first seeds.
pub const SEEDS: [&str; 20] = [
    "54baf1c49325842c",
    "0226fe81a2107a1a",
    "0d1b9892c4ac553a",
    "4009fc5489a87fff",
    "e4b96fd184cbe50e",
    "432165a2bb614915",
    "7da9f67d0ce7bf55",
    "b2b7088ed242d66b",
    "43c577fd7e8c72b4",
    "d54ab9aacf553251",
    "907a03bd33c8229d",
    "2b7f2db8008355d1",
    "c483cee43f5b8795",
    "84ef92bf09527997",
    "00fe530602351894",
    "dac25b71b8e1a166",
    "7e83b063ef1eeda8",
    "d8699216d09a9977",
    "07984b33593b4363",
    "d04b3ec87b62fe31",
];
