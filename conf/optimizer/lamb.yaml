name: lamb
