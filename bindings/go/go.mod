module cameo

go 1.24
