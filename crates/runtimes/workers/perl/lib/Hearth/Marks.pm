package Hearth::Marks;

# Tells the log whose output follows. A layer on STDOUT would break syswrite, so every request is announced.

use v5.26;
use warnings;
use experimental qw(signatures);

# A copy, since a function may reopen STDERR.
open my $LOG, '>&', \*STDERR or die "cannot copy STDERR: $!\n";
binmode $LOG;

my $current = q{};

sub begin ($head) {
    my ( undef, undef, %headers ) = split /\n/, $head, -1;
    return _announce( $headers{'x-fission-request-id'} // q{} );
}

sub end () {
    return _announce(q{});
}

sub _announce ($id) {
    syswrite $LOG, "\x1fhearth:$id\x1e" if $id ne $current;
    $current = $id;
    return;
}

1;
