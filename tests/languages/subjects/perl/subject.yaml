image: ghcr.io/fission/perl-env
builder: ghcr.io/fission/perl-env
entrypoint: main.pl
wrongEntrypoint: absent.pl
file: main.pl
fault: {append: "my $broken = ;", message: syntax error}
