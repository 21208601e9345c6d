name: adabelief
