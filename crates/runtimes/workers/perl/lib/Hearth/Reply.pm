package Hearth::Reply;

# Sends a PSGI response. It is also the writer of a streamed one.

use v5.26;
use warnings;
use experimental qw(signatures);

use List::Util qw(pairgrep pairs);
use Plack::Util;

use constant CHUNK_SIZE => 64 * 1024;

sub new ( $class, $exchange, $env ) {
    return bless { exchange => $exchange, is_head => $env->{REQUEST_METHOD} eq 'HEAD' }, $class;
}

sub deliver ( $self, $response ) {
    return $self->_start($response) if ref $response ne 'CODE';

  HEARTH_DELAYED_RESPONSE: {
        local $self->{is_in_callback} = 1;
        $response->( sub ($parts) { $self->_start($parts) } );
    }
    my $exchange = $self->{exchange};
    $exchange->await_end;
    return $exchange->abandon if $exchange->is_cancelled || $exchange->is_responding || $exchange->is_ended;
    die "the delayed response ended with no content, flush or done\n";
}

sub write ( $self, $chunk ) {    ## no critic (ProhibitBuiltinHomonyms, RequireFinalReturn): PSGI's name
    return                      if $self->{exchange}->write_body( _bytes($chunk) );
    die "the caller has gone\n" if !$self->{is_in_callback};

    # Dancer2 would only log an exception, and an endless stream would go on.
    no warnings qw(exiting);     ## no critic (ProhibitNoWarnings)
    last HEARTH_DELAYED_RESPONSE;
}

sub close ($self) {    ## no critic (ProhibitBuiltinHomonyms, ProhibitAmbiguousNames): PSGI's name
    return $self->{exchange}->end_response;
}

sub _start ( $self, $parts ) {
    my ( $status, $headers, $body ) = @{$parts};
    die "$status is not a final HTTP status\n" if $status !~ /\A[2-9]\d\d\z/a;

    return $self->_send_whole( $status, $headers, join q{}, map { _bytes($_) } @{$body} ) if ref $body eq 'ARRAY';
    return $self->_send_handle( $status, $headers, $body )                                if defined $body;
    $self->{exchange}->begin_response( $status, _head($headers) );
    return $self;
}

sub _send_whole ( $self, $status, $headers, $body ) {

    # Dancer2 counts characters.
    if ( !$self->{is_head} && !Plack::Util::status_with_no_entity_body($status) ) {
        $headers = [ ( pairgrep { lc $a ne 'content-length' } @{$headers} ), 'Content-Length' => length $body ];
    }
    return $self->{exchange}->respond( $status, _head($headers), $body );
}

# One chunk, as from send_as, takes a single frame.
sub _send_handle ( $self, $status, $headers, $handle ) {
    my $exchange = $self->{exchange};
    local $/ = \CHUNK_SIZE;
    my @ahead = grep { defined } map { scalar $handle->getline } 1 .. 2;
    if ( @ahead < 2 ) {
        $self->_send_whole( $status, $headers, _bytes( $ahead[0] ) );
    }
    else {
        $exchange->begin_response( $status, _head($headers) );
        while ( defined( my $chunk = shift @ahead // $handle->getline ) ) {
            $exchange->write_body( _bytes($chunk) ) or last;
        }
        $exchange->end_response;
    }
    return $handle->close;
}

sub _head ($headers) {
    my @fields = map { _bytes($_) } @{$headers};
    for my $header ( pairs @fields ) {
        die "a header of the response has a line break\n" if "@{$header}" =~ /[\r\n]/;
    }
    return join "\n", @fields;
}

# As `print` does, this takes a string with wide characters for text.
sub _bytes ($value) {
    my $string = q{} . ( $value // q{} );
    utf8::downgrade( $string, 1 ) or utf8::encode($string);
    return $string;
}

1;
