package Hearth::Environment;

# Makes a request's PSGI environment.

use v5.26;
use warnings;
use experimental qw(signatures);

use List::Util qw(pairs);
use Stream::Buffered;
use URI::Escape qw(uri_unescape);

my %COMMON = (
    SCRIPT_NAME            => q{},
    SERVER_NAME            => 'localhost',
    SERVER_PORT            => 80,
    SERVER_PROTOCOL        => 'HTTP/1.1',
    REMOTE_ADDR            => '127.0.0.1',
    'psgi.version'         => [ 1, 1 ],
    'psgi.url_scheme'      => 'http',
    'psgi.errors'          => \*STDERR,
    'psgi.multithread'     => 0,
    'psgi.multiprocess'    => 1,
    'psgi.run_once'        => 0,
    'psgi.nonblocking'     => 0,
    'psgi.streaming'       => 1,
    'psgix.input.buffered' => 1,
);

# Undefined if the caller left before the body had come.
sub of ($exchange) {
    my ( $method, $target, @headers ) = split /\n/, $exchange->head, -1;
    my ( $path, $query ) = split /[?]/, $target, 2;
    my %env = (
        %COMMON, _variables(@headers),
        REQUEST_METHOD => $method,
        REQUEST_URI    => $target,
        PATH_INFO      => uri_unescape($path),
        QUERY_STRING   => $query // q{},
    );

    # Dancer2 reads all of a body before it calls anything. A long one goes to a file.
    my $body   = $exchange->body;
    my $buffer = Stream::Buffered->new( defined $body ? length $body || 1 : $env{CONTENT_LENGTH} );
    my $keep   = sub ($chunk) { $buffer->print($chunk) // die "the request's body cannot be kept: $!\n" };
    defined $body ? $keep->($body) : $exchange->read_body($keep) || return;

    $env{CONTENT_LENGTH} = $buffer->size if delete $env{HTTP_TRANSFER_ENCODING} || length $body;
    $env{'psgi.input'}   = $buffer->rewind;
    return \%env;
}

# X_User must not change an X-User that a proxy vouches for.
sub _variables (@headers) {
    my ( %plain, %doubtful );
    for my $header ( pairs @headers ) {
        my ( $name, $value ) = @{$header};
        my $key = ( $name =~ /\Acontent-(?:type|length)\z/ ? q{} : 'HTTP_' ) . uc $name =~ tr/-/_/r;
        my $joined = $name =~ /_/ ? \%doubtful : \%plain;
        $joined->{$key} = join $name eq 'cookie' ? '; ' : ', ', $joined->{$key} // (), $value;
    }
    return ( %doubtful, %plain );
}

1;
