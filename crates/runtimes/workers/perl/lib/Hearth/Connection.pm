package Hearth::Connection;

# Frames and tickets. The process exits when hearth has gone.

use v5.26;
use warnings;
use experimental qw(signatures);

use Errno    qw(EINTR);
use Exporter qw(import);

use constant {
    READY     => 1,
    LOAD      => 2,
    LOADED    => 3,
    FAILED    => 4,
    REQUEST   => 5,
    RESPONSE  => 6,
    MORE_DATA => 7,    # DATA, which in Perl is a file handle.
    CREDIT    => 8,
    CANCEL    => 9,
    SKIPPED   => 10,
};
use constant { HEADER => 'VVCCvVV', HEADER_SIZE => 20, MAX_PAYLOAD => 1024 * 1024 };

our @EXPORT_OK = qw(READY LOAD LOADED FAILED REQUEST RESPONSE MORE_DATA CREDIT CANCEL SKIPPED MAX_PAYLOAD);

sub new ( $class, $input, $output, $tickets ) {
    return bless { input => $input, output => $output, tickets => $tickets, owner => $$ }, $class;
}

sub encode (%frame) {
    my $payload = $frame{payload} // q{};
    return pack( HEADER, length $payload, map { $_ // 0 } @frame{qw(id kind more status argument elapsed)} ) . $payload;
}

sub input ($self) {
    return $self->{input};
}

# Reads nothing beyond the frame, so the next is still there for a process that replaces this one.
sub receive ($self) {
    my %frame;
    ( my $length, @frame{qw(id kind more status argument)} ) = unpack HEADER, $self->_read(HEADER_SIZE);
    die "a frame has $length bytes\n" if $length > MAX_PAYLOAD;
    $frame{payload} = $self->_read($length);
    return \%frame;
}

sub transmit ( $self, %frame ) {

    # A fork has returned from the function, and must not answer for its parent.
    exit 0 if $$ != $self->{owner};

    my ( $bytes, $offset ) = ( encode(%frame), 0 );
    while ( $offset < length $bytes ) {
        my $count = syswrite $self->{output}, $bytes, length $bytes, $offset;
        exit 0 if !defined $count && $! != EINTR;
        $offset += $count // 0;
    }
    return;
}

sub has_input ($self) {
    vec( my $descriptors = q{}, fileno $self->{input}, 1 ) = 1;
    return select( $descriptors, undef, undef, 0 ) > 0;
}

sub take_ticket ($self) {
    return !!sysread $self->{tickets}, my $ticket, 1;
}

sub _read ( $self, $size ) {
    my $bytes = q{};
    while ( length $bytes < $size ) {
        my $count = sysread $self->{input}, $bytes, $size - length $bytes, length $bytes;
        exit 0 if defined $count ? $count == 0 : $! != EINTR;
    }
    return $bytes;
}

1;
