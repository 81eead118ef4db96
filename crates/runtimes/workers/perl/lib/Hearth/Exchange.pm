package Hearth::Exchange;

# One request and its response, with the flow control of both bodies.

use v5.26;
use warnings;
use experimental qw(signatures);

use List::Util  qw(min);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use Hearth::Connection qw(FAILED RESPONSE MORE_DATA CREDIT CANCEL SKIPPED MAX_PAYLOAD);

use constant RESPONSE_CREDIT => 256 * 1024;

# A head of this size still shares a frame with all the body that there is credit for.
use constant MAX_RESPONSE_HEAD => MAX_PAYLOAD - RESPONSE_CREDIT;

# The most of a request's body that may be in transit.
use constant BODY_WINDOW => 256 * 1024;
use constant { MAX_ELAPSED => 2**32 - 1, CLIENT_CLOSED_REQUEST => 499 };

sub new ( $class, $request, $connection, $server ) {
    my ( $head, $body ) = unpack "a$request->{argument} a*", $request->{payload};
    return bless {
        id           => $request->{id},
        head         => $head,
        body         => $request->{more} ? undef : $body,
        is_receiving => $request->{more},
        chunks       => [],
        credit       => RESPONSE_CREDIT,
        connection   => $connection,
        server       => $server,
    }, $class;
}

sub id   ($self) { return $self->{id} }
sub head ($self) { return $self->{head} }

# Undefined if it is streamed.
sub body ($self) { return $self->{body} }

sub is_responding ($self) { return $self->{is_responding} }
sub is_cancelled  ($self) { return $self->{is_cancelled} }
sub is_ended      ($self) { return $self->{is_ended} }

sub hear ( $self, $frame ) {
    $self->{credit} += $frame->{argument} if $frame->{kind} == CREDIT;
    $self->{is_cancelled} = 1             if $frame->{kind} == CANCEL;
    if ( $frame->{kind} == MORE_DATA ) {
        push @{ $self->{chunks} }, $frame->{payload};
        $self->{is_receiving} = $frame->{more};
    }
    return;
}

# False if hearth has taken the request back.
sub start ($self) {
    $self->{started} = clock_gettime(CLOCK_MONOTONIC);
    return 1 if $self->{connection}->take_ticket;
    $self->_finish( kind => SKIPPED );
    return 0;
}

# Gives a streamed body to `$take`, piece by piece. False if the caller left first.
sub read_body ( $self, $take ) {
    my ( $chunks, $promised ) = ( $self->{chunks}, 0 );
    while ( $self->{is_receiving} || @{$chunks} ) {
        if ( $self->{is_receiving} && $promised <= BODY_WINDOW / 2 ) {
            $self->_transmit( kind => CREDIT, argument => BODY_WINDOW - $promised );
            $promised = BODY_WINDOW;
        }
        $self->_wait_for( sub { @{$chunks} } ) or return 0;
        $promised -= length $chunks->[0];
        $take->( shift @{$chunks} );
    }
    return 1;
}

# Sends a whole response.
sub respond ( $self, $status, $head, $body ) {
    return $self->_finish( $self->_response( $status, $head, $body ) ) if length $body <= RESPONSE_CREDIT;
    $self->begin_response( $status, $head );
    $self->write_body($body);
    return $self->end_response;
}

sub begin_response ( $self, $status, $head ) {
    $self->_transmit( $self->_response( $status, $head, q{} ), more => 1 ) if !$self->{is_ended};
    $self->{is_responding} = 1;
    return;
}

# Waits for credit. False once nobody reads.
sub write_body ( $self, $chunk ) {
    $self->{server}->receive while $self->{connection}->has_input;
    return 0 if $self->{is_cancelled} || $self->{is_ended};

    my $offset = 0;
    while ( $offset < length $chunk ) {
        $self->_wait_for( sub { $self->{credit} } ) or return 0;
        my $piece = substr $chunk, $offset, min( $self->{credit}, MAX_PAYLOAD );
        $self->_transmit( kind => MORE_DATA, payload => $piece, more => 1 );
        $self->{credit} -= length $piece;
        $offset += length $piece;
    }
    return 1;
}

sub end_response ($self) {
    return $self->_finish( kind => MORE_DATA );
}

# Lets the function's event loop, if it has one, finish the response.
sub await_end ($self) {
    my $server = $self->{server};
    $server->run_events_until( sub { $self->{is_ended} || $self->{is_cancelled} } ) if $server->has_events;
    return;
}

# Ends a request whose caller has gone.
sub abandon ($self) {
    return $self->{is_responding} ? $self->end_response : $self->respond( CLIENT_CLOSED_REQUEST, q{}, q{} );
}

sub fail ( $self, $text ) {
    return $self->{is_ended} ? warn "$text\n" : $self->_finish( kind => FAILED, payload => $text );
}

sub _response ( $self, $status, $head, $body ) {
    die 'the response\'s headers take more than ' . MAX_RESPONSE_HEAD . " bytes\n" if length $head > MAX_RESPONSE_HEAD;
    my $elapsed = min( 1 + int 1e6 * ( clock_gettime(CLOCK_MONOTONIC) - $self->{started} ), MAX_ELAPSED );
    return (
        kind     => RESPONSE,
        status   => $status,
        payload  => $head . $body,
        argument => length $head,
        elapsed  => $elapsed,
    );
}

sub _wait_for ( $self, $is_met ) {
    $self->{server}->receive until $is_met->() || $self->{is_cancelled};
    return !$self->{is_cancelled};
}

sub _finish ( $self, %frame ) {
    return if $self->{is_ended};
    $self->{is_ended} = 1;
    $self->_transmit(%frame);
    return $self->{server}->wake;
}

sub _transmit ( $self, %frame ) {
    return $self->{connection}->transmit( id => $self->{id}, %frame );
}

1;
