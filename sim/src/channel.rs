//! Data channels. A channel delivers in order or breaks, and then tells both ends.

use crate::process::{Incarnation, NodeId};
use crate::time::Time;

/// A two-way connection between one incarnation of a process and one of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    slot: u32,
    /// Tells this channel from earlier ones in the same slot.
    serial: u32,
}

pub(crate) struct Connection {
    serial: u32,
    pub ends: [(NodeId, Incarnation); 2],
    /// When the last data sent to each end arrives. Nothing may overtake it.
    pub last_arrival: [Time; 2],
}

#[derive(Default)]
pub(crate) struct Channels {
    slots: Vec<Option<Connection>>,
    vacant: Vec<u32>,
    opened: u32,
}

impl Channels {
    pub fn open(&mut self, ends: [(NodeId, Incarnation); 2]) -> Channel {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.opened = self.opened.wrapping_add(1);
        self.slots[slot as usize] = Some(Connection { serial: self.opened, ends, last_arrival: [Time::ZERO; 2] });
        Channel { slot, serial: self.opened }
    }

    pub fn get(&mut self, channel: Channel) -> Option<&mut Connection> {
        let connection = self.slots[channel.slot as usize].as_mut()?;
        if connection.serial == channel.serial { Some(connection) } else { None }
    }

    pub fn close(&mut self, channel: Channel) -> Option<Connection> {
        self.get(channel)?;
        self.vacant.push(channel.slot);
        self.slots[channel.slot as usize].take()
    }
}
