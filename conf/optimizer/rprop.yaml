name: rprop
