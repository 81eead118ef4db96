package Hearth::Server;

# Serves requests in order, and holds those that arrive while another is being served.

use v5.26;
use warnings;
use experimental qw(signatures);

use Hearth::Connection qw(REQUEST);
use Hearth::Exchange;
use Hearth::Marks;

use constant MAX_WAITING => 4096;

sub new ( $class, $connection, $function ) {
    return bless { connection => $connection, function => $function, queue => [], by_id => {} }, $class;
}

sub run ($self) {
    $self->serve_next while 1;
    return;
}

sub serve_next ($self) {
    $self->run_events_until( sub { @{ $self->{queue} } } );
    my $exchange = shift @{ $self->{queue} };
    if ( $exchange->start ) {

        # An event loop runs the watchers of any request.
        Hearth::Marks::begin( $exchange->head ) if !$self->has_events;
        $self->{function}->answer($exchange);
        Hearth::Marks::end();
    }
    delete $self->{by_id}{ $exchange->id };
    return;
}

# Waits for a frame, and gives it to its exchange.
sub receive ($self) {
    my $frame = $self->{connection}->receive;
    if ( $frame->{kind} == REQUEST ) {
        die 'more than ' . MAX_WAITING . " requests are waiting\n" if @{ $self->{queue} } >= MAX_WAITING;
        my $exchange = Hearth::Exchange->new( $frame, $self->{connection}, $self );
        push @{ $self->{queue} }, $self->{by_id}{ $frame->{id} } = $exchange;
    }
    elsif ( my $exchange = $self->{by_id}{ $frame->{id} } ) {
        $exchange->hear($frame);
    }
    return;
}

# Whether the function has an event loop, as it does under Fission's server.
sub has_events ($self) {
    return exists $INC{'AnyEvent.pm'};
}

# Receives frames, and lets the function's watchers run. One that makes `$is_done` true must call `wake`.
sub run_events_until ( $self, $is_done ) {
    until ( $is_done->() ) {
        $self->has_events ? $self->_run_events : $self->receive;
    }
    return;
}

sub wake ($self) {
    $self->{awake}->send if $self->{awake};
    return;
}

sub _run_events ($self) {
    Hearth::Marks::end();
    my $awake   = local $self->{awake} = AnyEvent->condvar;
    my $watcher = AnyEvent->io( fh => $self->{connection}->input, poll => 'r', cb => sub { $awake->send } );
    eval { $awake->recv; 1 } or warn "a watcher has died: $@";
    $self->receive if $self->{connection}->has_input;
    return;
}

1;
