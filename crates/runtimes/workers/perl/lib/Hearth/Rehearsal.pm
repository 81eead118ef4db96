package Hearth::Rehearsal;

# Runs a sample function, so that the real one finds everything loaded and compiled.

use v5.26;
use warnings;
use experimental qw(signatures);

use Hearth::Connection qw(REQUEST FAILED);
use Hearth::Function;
use Hearth::Server;

my @REQUESTS = (
    [ "GET\n/?a=1\nhost\nlocalhost\ncookie\na=1\nx-fission-params-id\n1", q{} ],
    [ "POST\n/\ncontent-type\napplication/json",                          '{"a":1}' ],
    [ "POST\n/\ncontent-type\napplication/x-www-form-urlencoded",         'a=1' ],
    [
        "PUT\n/\ncontent-type\nmultipart/form-data; boundary=x",
        qq{--x\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--x--\r\n}
    ],
);

sub perform ($sample) {
    my @frames = map { _frame( @{$_} ) } @REQUESTS;
    pipe my $replies, my $output or die "pipe: $!\n";
    my $worker = Hearth::Connection->new( _pipe_with(@frames), $output, _pipe_with( 't' x @frames ) );
    my $hearth = Hearth::Connection->new( $replies,            undef,   undef );

    # The sample has an application of its own, which leaves the function's as new.
    my $function = Hearth::Function->new( $sample, Hearth::Scope::evaluate("$sample/main.pl") );
    for (@frames) {
        Hearth::Server->new( $worker, $function )->serve_next;
        my $reply = $hearth->receive;
        warn "the rehearsal failed: $reply->{payload}\n" if $reply->{kind} == FAILED;
    }
    pop @{ Dancer2->runner->apps };

    App::Fission::Perl::engine($_) for qw(logger session template);
    return;
}

sub _frame ( $head, $body ) {
    return Hearth::Connection::encode( kind => REQUEST, id => 1, payload => $head . $body, argument => length $head );
}

sub _pipe_with (@bytes) {
    pipe my $reader, my $writer or die "pipe: $!\n";
    binmode $_ for $reader, $writer;
    print {$writer} @bytes;
    close $writer or die "pipe: $!\n";
    return $reader;
}

1;
