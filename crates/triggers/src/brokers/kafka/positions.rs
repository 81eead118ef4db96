//! Where each newly assigned partition starts.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::Plan;

const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
/// The metadata of each commit.
const SIGNATURE: &str = "hearth";

/// The offset of the next message, by partition.
pub type Positions = BTreeMap<i32, i64>;

#[derive(Default)]
pub struct Committed {
    pub positions: Positions,
    /// hearth commits every partition as soon as it has it, so one with no offset has been added since.
    pub by_hearth: bool,
}

pub fn committed<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    plan: &Plan,
    partitions: &[i32],
) -> KafkaResult<Committed> {
    if partitions.is_empty() {
        return Ok(Committed::default());
    }
    let asked = list(&plan.topic, partitions.iter().map(|&partition| (partition, Offset::Invalid)))?;
    let found = client.committed_offsets(asked, TIME_TO_ANSWER)?;
    let by_hearth = found.elements().iter().any(|entry| entry.metadata() == SIGNATURE);
    Ok(Committed { positions: read(&found)?, by_hearth })
}

/// For partitions that the group has never read. Those from `first_new` on were made after the trigger,
/// so all their messages count, whatever times their producers gave them.
pub fn initial<C: ConsumerContext>(
    client: &BaseConsumer<C>,
    plan: &Plan,
    partitions: &[i32],
    first_new: i32,
) -> KafkaResult<Positions> {
    let find = |partitions: &[i32], time: Offset| {
        if partitions.is_empty() {
            return Ok(Positions::new());
        }
        let asked = list(&plan.topic, partitions.iter().map(|&partition| (partition, time)))?;
        read(&client.offsets_for_times(asked, TIME_TO_ANSWER)?)
    };
    let Some(since) = plan.since else { return find(partitions, Offset::Beginning) };
    let (old, new): (Vec<i32>, Vec<i32>) = partitions.iter().partition(|&&partition| partition < first_new);
    let mut positions = find(&new, Offset::Beginning)?;
    // The end is for a partition with nothing since. Asked last, it could pass over a new message.
    positions.extend(find(&old, Offset::End)?);
    positions.extend(find(&old, Offset::Offset(since.as_millisecond()))?);
    Ok(positions)
}

pub fn to_list(topic: &str, positions: &Positions) -> KafkaResult<TopicPartitionList> {
    let list =
        list(topic, positions.iter().map(|(&partition, &offset)| (partition, Offset::Offset(offset))))?;
    list.elements().iter_mut().for_each(|entry| entry.set_metadata(SIGNATURE));
    Ok(list)
}

pub fn list(
    topic: &str,
    offsets: impl IntoIterator<Item = (i32, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(topic, partition).set_offset(offset)?;
    }
    Ok(list)
}

fn read(list: &TopicPartitionList) -> KafkaResult<Positions> {
    let mut positions = Positions::new();
    for entry in list.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            positions.insert(entry.partition(), offset);
        }
    }
    Ok(positions)
}
