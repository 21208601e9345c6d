name: yogi
