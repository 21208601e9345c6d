name: soap
